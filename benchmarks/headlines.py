"""The figures that people decide by, in words that hold whatever the figures turn out to be."""

# ruff: noqa: RUF001

from benchmarks.costs import actions
from benchmarks.costs.bill import break_even
from benchmarks.costs.designs import SMALL_APP, USERS, Designs, per_thousand
from benchmarks.costs.workload import Design
from benchmarks.markdown import number, table
from benchmarks.record import Record


def headlines(record: Record, designs: Designs) -> str:
    """For the README."""
    rows, bills = record.by_key(), [per_thousand(each) for each in designs]
    claims = [
        [
            "AWS bill of the default stack",
            f"${number(bills[2], 2)} a month",
            f"A model, for {SMALL_APP:,} very active daily users",
        ],
        [
            "Its CPU for a warm page, against the textbook design",
            f"{number(rows['page on table'].ratio, 2)}×",
            "A local stand-in for DynamoDB; the textbook design has Redis",
        ],
        [
            "AWS bill with Valkey, against the textbook design",
            f"{number(bills[0] / bills[1], 2)}×",
            f"The same model, at {USERS:,} daily users on ElastiCache Serverless, with no edits or "
            "deletions. On cache nodes the two cost about the same.",
        ],
        [
            "CPU for a warm page, against the textbook design",
            f"{number(rows['page'].ratio, 2)}×",
            "SQLite and Valkey",
        ],
        [
            "Deliveries a second, against the textbook design",
            f"{number(rows['deliveries'].ratio, 2)}×",
            "Valkey, and 10,000 followers",
        ],
    ]
    users = number(break_even(designs.default_stack, designs.ours), 2)
    return (
        table(["", "Figure", "Conditions"], claims)
        + "\n\nThe default stack is Lambda and DynamoDB with no Valkey, so only the first two rows "
        f"are about it. In the model it is the cheaper stack up to about {users} daily users. "
        "The bills use unverified prices, and leave out data transfer, logs and storing posts."
    )


def summary(record: Record, designs: Designs) -> str:
    """For the top of docs/performance.md."""
    rows, default = record.by_key(), record.counts_without_redis

    def measured(name: str, key: str) -> list[str]:
        row = rows[key]
        against = f"{number(row.other_value)} {row.unit} ({row.other_name})" if row.other else ""
        cells = name, f"{number(row.value)} {row.unit}", against
        return [cell.replace(" /", "/") for cell in cells]

    def dollars(design: Design) -> str:
        return f"${number(per_thousand(design))}"

    lines = [
        ["Default stack: modelled bill for 1,000 daily users", dollars(designs.default_stack), ""],
        [
            "Default stack: read units for a warm page",
            number(default[actions.WARM_PAGE].read_units),
            "",
        ],
        [
            "Default stack: the same with counts and the viewer's flags",
            number(default[actions.PAGE_WITH_FLAGS].read_units),
            "",
        ],
        [
            "Default stack: write units for a post to 200 followers",
            number(default[actions.POST].write_units),
            "",
        ],
        measured("Default stack: CPU for a warm page", "page on table"),
        [
            "Valkey: modelled bill for each 1,000 daily users",
            dollars(designs.ours),
            f"{dollars(designs.baseline)} (baseline)",
        ],
        measured("Valkey: CPU for a warm page, with SQLite", "page"),
        measured("Valkey: deliveries from one worker", "deliveries"),
        measured("Valkey: memory for a full timeline", "timeline"),
        measured("Valkey: a first page from an empty cache, following 5,000", "cold"),
        measured("Valkey: pages over HTTP for each second of CPU", "http"),
        measured("Valkey: from a post to the hint of its last subscriber, of 2,000", "hints"),
    ]
    return f"Measured on {record.machine}.\n\n" + table(["", "fanfeed", "Against"], lines)


def sql_peers(record: Record) -> str:
    by_follows: dict[str, dict[str, str]] = {}
    for row in record.rows["sql"]:
        follows, design = row.name.split(": ")
        by_follows.setdefault(follows, {})[design] = number(row.value, 2)
    header = ["CPU in ms for a page", *next(iter(by_follows.values()))]
    return table(header, [[follows, *cells.values()] for follows, cells in by_follows.items()])
