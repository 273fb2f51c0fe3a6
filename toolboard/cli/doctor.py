"""`toolboard doctor`."""

from dataclasses import asdict

from toolboard.cli.terminal import JsonOption, show, show_json


def doctor(as_json: JsonOption = False) -> None:
    """Say which device models will run on and why, and check memory, disk, llama-server, the Hub and the extras."""
    from toolboard.planning.doctor import examine
    from toolboard.store.results import Results

    for finding in examine(Results()):
        if as_json:
            show_json(asdict(finding))
            continue
        show(f"{finding.status:<9}{finding.check:<18}{finding.found}")
        if finding.remedy:
            show(f"{'':<27}{finding.remedy}")
