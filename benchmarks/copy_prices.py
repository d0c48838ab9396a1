"""Rewrites cgtui's copy of the list prices from the installed `genai-prices`. Run it after an upgrade."""

import json

from cgtui.model.money.listed import SNAPSHOT, make_snapshot

if __name__ == "__main__":
    snapshot = make_snapshot()
    models = ",\n".join(
        f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in snapshot["models"].items()
    )
    head = f'"version": "{snapshot["version"]}", "priority": {json.dumps(snapshot["priority"])}'
    SNAPSHOT.write_text(f'{{{head}, "models": {{\n{models}\n}}}}\n')
