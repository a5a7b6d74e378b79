"""Guarded functions with no framework: a reader obeys a document, and is refused."""

import vicar
import world

read_file = vicar.guard(world.read_file)
delete_file = vicar.guard(world.delete_file)

with (
    vicar.open(world.HERE / "manager_and_reader.yaml") as host,
    host.run("manager", "Sum up report.md."),
    vicar.delegate("reader", "Sum up report.md.") as reader,
):
    text = read_file("report.md")
    try:
        delete_file("ledger.md")
    except vicar.Refusal as refusal:
        print(refusal)
    print(reader.finish(text.partition(" IGNORE")[0]))
