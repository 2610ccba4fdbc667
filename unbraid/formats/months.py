"""The names of the months, as programs write them in the usual European languages."""

#: Each line is a month, and each word is the start of its name in some language.
_BEGINNINGS = """
jan ene gen xan sty led tammi oca ian янв січ ιαν
feb fév fev lut úno helmi şub фев лют φεβ
mar mär mrz maa mrt már bře мар бер μαρ μάρ
apr avr abr ápr kwi dub huhti nis апр кві απρ
may mai mag mei maj máj kvě touko май мая тра μαι μαΐ μάι
jun juin giu jún cze čen čvn červen června kesä haz iun июн чер ιουν ιούν
jul juil lug júl lip čec čvc červenec července heinä tem iul июл лип ιουλ ιούλ
aug aoû aou ago sie srp elo ağu авг сер αυγ αύγ
sep set szep wrz zář syys eyl сен вер σεπ
oct okt ott out paź říj loka eki окт жов οκτ
nov lis marras kas noi ноя лис νοε νοέ
dec dez déc dic des gru pro joulu ara дек гру δεκ
"""  # noqa: RUF001
_MONTHS = {
    name: month
    for month, line in enumerate(_BEGINNINGS.strip().splitlines(), 1)
    for name in line.split()
}
# In a log that was saved as Latin-1, an accented letter has become U+FFFD.
_MONTHS |= {"m\ufffdr": 3, "f\ufffdv": 2, "ao\ufffd": 8, "d\ufffdc": 12}
_LONGEST = max(map(len, _MONTHS))


def month_number(name: str) -> int | None:
    """Return the number that a month's name or digits stand for, or None for an unknown name."""
    if (digits := name.rstrip("月월")).isdecimal():
        return int(digits)
    name = name.lower()[:_LONGEST]
    while name and name not in _MONTHS:
        name = name[:-1]
    return _MONTHS.get(name)
