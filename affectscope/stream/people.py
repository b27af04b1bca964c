"""What tables call the column that says whose a row is, in order of preference."""

_WHO = (
    *("participant", "subject", "person", "subj", "sub", "patient", "user", "pid"),
    *("ppt", "volunteer", "respondent", "proband"),
)
PERSON_COLUMNS = tuple(
    who + ending for who in _WHO for ending in ("", "_id", "id", "_nr", "_no", "_number", "_code")
)
