"""Finds email addresses, phone numbers, card numbers and IBANs. The last two must pass their checksums."""

import re

_EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}\.[\w.-]{0,100}[a-zA-Z]{2}")
_IBAN = re.compile(r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]){11,30}")
_CARD = re.compile(r"(?<![0-9.])[0-9](?:[ -]?[0-9]){12,18}(?![0-9])")
_PHONE = re.compile(
    r"""(?<![\w.-])(?: \+\d(?:[ ().-]{0,2}\d){7,14}              # +44 20 7946 0000
                     | (?:1[ .-])?(?:\(\d{3}\)\ ?|\d{3}[ .-])\d{3}[ .-]\d{4}  # (202) 555-0143
                     | \(?0\d{1,4}\)?[ /-]?\d{3,4}[ -]?\d{3,5}   # 020 7946 0000
                     | \d{3}-\d{4}(?<!000)                       # 555-0143, but not the range 500-1000
                   )(?![\d-])""",
    re.VERBOSE,
)


def find_personal_data(text: str) -> list[str]:
    """The kinds that are there."""
    found = {
        "an email address": _EMAIL.search(text),
        "an IBAN": any(_is_iban(candidate.replace(" ", "")) for candidate in _IBAN.findall(text)),
        "a card number": any(_passes_luhn(re.sub("[ -]", "", candidate)) for candidate in _CARD.findall(text)),
        "a phone number": _PHONE.search(_CARD.sub("", _IBAN.sub("", text))) or re.search(r"\+\d{8,15}\b", text),
    }
    return [kind for kind, present in found.items() if present]


def _is_iban(candidate: str) -> bool:
    """At any length, because a word in capitals may follow it."""
    rotations = (candidate[4:length] + candidate[:4] for length in range(15, len(candidate) + 1))
    return any(int("".join(str(int(character, 36)) for character in each)) % 97 == 1 for each in rotations)


def _passes_luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits))) % 10 == 0
