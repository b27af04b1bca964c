"""What tables call the column that says whose a row is, in order of preference."""

PERSON_COLUMNS = tuple(
    who + ending
    for who in ("participant", "subject", "person", "subj", "sub", "patient", "user", "pid")
    for ending in ("", "_id", "id", "_nr", "_no", "_number", "_code")
)
