# Writes classes.rda: the same four made-up fixes, in the classes that R users keep tracks in.
fixes <- data.frame(
  id = factor("Ada"), time = as.POSIXct("2021-05-01 12:00", tz = "Europe/Berlin") + 0:3 * 600,
  lon = 10 + 0:3 / 100, lat = 47 + 0:3 / 100, count = c(NA, 2:4)
)
wall <- fixes
wall$time <- as.POSIXlt(fixes$time, tz = "UTC")
sf <- sf::st_as_sf(fixes, coords = c("lon", "lat"), crs = 4258)
sp <- as(sf, "Spatial")
amt <- structure(
  data.frame(x_ = fixes$lon, y_ = fixes$lat, t_ = fixes$time),
  class = c("track_xyt", "track_xy", "data.frame"), crs_ = sf::st_crs(4258)
)
nested <- tibble::tibble(id = "Ada", data = list(fixes[-1]))
save(fixes, wall, sf, sp, amt, nested, file = "classes.rda", compress = "xz")
