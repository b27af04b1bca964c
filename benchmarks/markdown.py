"""Prints rows as a Markdown table."""


def print_table(rows):
    names = list({name: None for row in rows for name in row})
    lines = [names, ["---"] * len(names), *([row.get(name, "") for name in names] for row in rows)]
    print("\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines), end="\n\n", flush=True)
