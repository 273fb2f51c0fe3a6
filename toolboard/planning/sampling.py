"""How an entrant samples: as the user chose, else as the checkpoint recommends if that was asked, else by default."""

from typing import Any

from toolboard.errors import InputError
from toolboard.llm.chat import ModelInfo
from toolboard.records import Sampling, Settings
from toolboard.records.fields import SETTINGS

TRIAL_TEMPERATURE = 0.7


def sampling_of(settings: Settings, info: ModelInfo) -> dict[str, Any]:
    """The values that take effect, so that one which changes nothing makes no new entrant."""
    default = {"temperature": TRIAL_TEMPERATURE if settings.trials > 1 else 0}
    recommended = info.recommended.given() if settings.recommended_sampling and info.recommended else {}
    return Sampling(**default | recommended | dict(info.fixed) | _chosen(settings)).in_effect()


def without_idle_values(settings: Settings) -> Settings:
    """Equal for two settings that sample alike, whatever the model turns out to be."""
    if settings.recommended_sampling and settings.temperature != 0:
        return settings
    values = sampling_of(settings, ModelInfo("", "", "", 1))
    return settings.model_copy(update=dict.fromkeys(Sampling.model_fields) | values)


def check_sampling(settings: Settings, info: ModelInfo) -> list[str]:
    """Refuses what the loaded model cannot apply. Returns notes."""
    if settings.recommended_sampling and not info.recommended:
        why = "is on a server, which does not show its checkpoint" if info.endpoint else "recommends no sampling"
        raise InputError(f"{info.name} {why}; leave --recommended-sampling out, and set --temperature and the rest.")
    samples, notes = bool(sampling_of(settings, info)), []
    for name, value in _chosen(settings).items():
        title = SETTINGS[name].title
        if name in info.fixed and value != info.fixed[name] and (samples or name == "temperature"):
            raise InputError(f"The server of {info.name} does not take {title} {value:g}; leave it out.")
        if not samples and value != SETTINGS[name].option.neutral:
            notes.append(f"{title} changes nothing at temperature 0.")
    if settings.recommended_sampling:
        notes.append(
            "Sampling is as the checkpoint recommends, except that its penalties are not used and your own values win."
        )
    return notes


def _chosen(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(include=set(Sampling.model_fields), exclude_none=True)
