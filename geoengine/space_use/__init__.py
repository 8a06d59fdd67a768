"""Where animals spend their time: ranges, and use inside polygons."""
