"""The variational HMM beside hmmlearn and dynamax: one iteration, and whole fits to the pigeons' entropy."""

import logging
from functools import partial

import numpy as np
from hmmlearn.vhmm import VariationalGaussianHMM

import geoengine
from benchmarks.harness import best_time, compare, real_data
from geoengine import fit_states
from geoengine.arrays import Floats
from geoengine.behaviour.observations import observe, parse_observe
from geoengine.hmm.selection import Search, initial_model
from geoengine.hmm.series import as_series
from tests.hmm.known import gaussian_series

PEER = "hmmlearn, variational, scaling"


def pigeon_entropy() -> list[list[Floats]]:
    """Return the chains of entropy of each flight, as `analyse` fits them."""
    tracks = geoengine.read_tracks(real_data() / "pigeons" / "flack2014_all.csv.gz")
    observed = observe(tracks, parse_observe(["entropy"]))
    flights: dict[int, list[Floats]] = {}
    chains = np.split(observed.series.values[:, 0], observed.series.offsets[1:-1])
    for track, chain in zip(tracks.track[observed.firsts], chains, strict=True):
        flights.setdefault(int(track), []).append(chain)
    return list(flights.values())


def peer_iteration(sequences: list[Floats], states: int, iterations: int = 5) -> float:
    """Return the seconds that one iteration takes hmmlearn, without its start from k-means."""
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    values = np.concatenate(sequences).reshape(sum(map(len, sequences)), -1)
    lengths = [len(sequence) for sequence in sequences]
    peer = VariationalGaussianHMM(
        states, n_iter=iterations, tol=-np.inf, implementation="scaling", random_state=0
    )
    peer._init(values, lengths)
    peer._init = lambda values, lengths: None  # each fit would run k-means again, whatever `init_params` says
    seconds = best_time(lambda: peer.fit(values, lengths), 2)
    assert peer.monitor_.iter == iterations
    return seconds / iterations


def dynamax_iteration(sequences: list[Floats], states: int) -> float:
    """Return the seconds for one compiled iteration, in single precision. The sequences must be of one length."""
    # Loaded here, or they would count in the memory of the benchmarks that import this one.
    import jax
    from dynamax.hidden_markov_model import GaussianHMM

    values = jax.numpy.asarray(np.reshape(sequences, (len(sequences), -1, 1)))
    peer = GaussianHMM(states, 1)
    start, properties = peer.initialize(jax.random.key(0), "kmeans", emissions=values)

    @jax.jit
    def iterate(parameters: object, values: jax.Array) -> object:
        statistics, _ = jax.vmap(partial(peer.e_step, parameters))(values)
        return peer.m_step(
            parameters, properties, statistics, peer.initialize_m_step_state(start, properties)
        )

    return best_time(lambda: jax.block_until_ready(iterate(start, values)), 4)


def our_iteration(sequences: list[Floats], states: int) -> float:
    """Return the seconds for both steps and the free energy, part of the way through a fit."""
    series = as_series(sequences)
    search = Search(series, initial_model(series, 1), 0, lambda: None)
    hmm = search.best(states, tolerance=1e4).hmm

    def iterate() -> None:
        fresh = hmm.at(hmm.parameters)
        fresh.updated(search.data.expect(fresh))
        fresh.penalty()

    return best_time(iterate, 15)


def main() -> None:
    rng = np.random.default_rng(0)
    for states in (3, 10):
        for count, length in ((400, 1000), (1, 200_000)):
            sequences = [gaussian_series(rng, length, states, separation=3)[0] for _ in range(count)]
            job = f"iteration, {states} states, {count} x {length:,} values"
            ours = our_iteration(sequences, states)
            compare(job, ours, PEER, peer_iteration(sequences, states))
            compare(job, ours, "dynamax, compiled", dynamax_iteration(sequences, states))
    sequences = [run for flight in pigeon_entropy() for run in flight]
    for states in (3, 10):
        job = f"iteration, {states} states, pigeons"
        whole = [chain[~np.isnan(chain)] for chain in sequences]  # hmmlearn takes no missing values
        compare(job, our_iteration(whole, states), PEER, peer_iteration(whole, states, 2))
    for count in (3, "auto"):
        fit = partial(fit_states, sequences, count, overlap=30)
        model = fit()
        print(
            f"whole fit of {sum(map(len, sequences)):,} values, states={count}: {best_time(fit):.2f} s "
            f"({model.n_states} states, {model.status} in {model.iterations} iterations)"
        )


if __name__ == "__main__":
    main()
