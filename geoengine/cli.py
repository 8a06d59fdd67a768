"""The `geoengine` command, built from the declared operations."""

import io
import json
import logging
import signal
import sys
from typing import Any

import click

import geoengine
from geoengine.errors import Cancelled, GeoengineError
from geoengine.operations.functions import carry_out
from geoengine.options import OPERATIONS, Kind, Operation, Option
from geoengine.process import own_process

_EXIT_FAILURES, _EXIT_MISTAKE, _EXIT_INTERRUPTED = 1, 2, 130


class _Terminal(logging.Handler):
    """Draws progress as one bar with notices above it, and turns Ctrl-C into a cancellation at the next report.

    An interrupt at just any moment could land in a library's callback, which would swallow it.
    """

    def __init__(self) -> None:
        from tqdm import tqdm

        super().__init__()
        logging.getLogger("geoengine").addHandler(self)
        self._bar = tqdm(total=1.0, bar_format="{desc} {bar} {percentage:3.0f}%", leave=False, disable=None)
        self._interrupted = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._interrupt)

    def _interrupt(self, *_: object) -> None:
        if self._interrupted:
            raise KeyboardInterrupt
        self._interrupted = True

    def __call__(self, stage: str, done: float) -> None:
        if self._interrupted:
            raise Cancelled
        if not self._bar.disable and (stage != self._bar.desc or abs(done - self._bar.n) >= 0.01):
            self._bar.n = done
            self._bar.set_description_str(stage)

    def emit(self, record: logging.LogRecord) -> None:
        self._bar.write(record.getMessage(), file=sys.stderr)

    def close(self) -> None:
        logging.getLogger("geoengine").removeHandler(self)
        self._bar.close()


def _run(operation: Operation, given: dict[str, Any]) -> None:
    terminal = _Terminal()
    try:
        result = carry_out(operation, given, terminal)
    except Cancelled, KeyboardInterrupt:
        message, status = "Cancelled. Nothing was written, and earlier results are intact.", _EXIT_INTERRUPTED
    except GeoengineError as problem:
        message, status = f"Error: {problem}", _EXIT_MISTAKE
    else:
        message = json.dumps(result.summary, indent=2) if given.get("json") else str(result)
        status = _EXIT_FAILURES if result.failures else 0
    finally:
        terminal.close()
    click.echo(message, err=status > _EXIT_FAILURES)
    sys.exit(status)


def _parameter(option: Option) -> click.Parameter:
    """Values stay text here: they are checked in one place for every interface."""
    if option.positional:
        usage = option.flag + "..." * option.many
        return click.Argument([option.name], nargs=-1 if option.many else 1, required=False, metavar=usage)
    names = [option.flag, option.name]
    if option.kind is Kind.SWITCH:
        return click.Option(
            names, is_flag=True, flag_value=not option.default, default=None, help=option.flag_help
        )
    notes = ["required"] * option.required + ["may repeat"] * option.many
    notes += [f"default: {option.default_text}"] * bool(option.default_text)
    help_ = option.help + (f"  [{'; '.join(notes)}]" if notes else "")
    return click.Option(names, multiple=option.many, metavar=option.placeholder, help=help_)


class _Command(click.Command):
    def __init__(self, operation: Operation) -> None:
        super().__init__(
            operation.name,
            callback=lambda **given: _run(operation, given),
            help=f"{operation.summary}\n\n{operation.description}",
            short_help=operation.summary,
            no_args_is_help=True,
        )
        self._operation = operation

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        # Only the command that was asked for needs its own.
        self.params = self.params or [_parameter(option) for option in self._operation.options]
        return super().get_params(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        headings = {
            o.name: (o.topic or "Other") if o.advanced else "Options" for o in self._operation.options
        }
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(headings.get(parameter.name or "", "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # as declared, the main job first


command = click.version_option(geoengine.__version__, prog_name="geoengine")(
    _Commands(
        "geoengine",
        [_Command(operation) for operation in OPERATIONS.values()],
        help="Behavioural states from animal GPS tracks, as maps.\n\nStart with: geoengine analyse TRACKS --out DIR",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
)


def main() -> None:
    """Run the command line."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # on Windows, a pipe or a file would get a narrow code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    with own_process():
        command(prog_name="geoengine")
