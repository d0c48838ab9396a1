"""Named starting points. Each is what a config file would hold, and the user's file goes on top."""

from cgtui.model.wire.jsontext import Json

PRESETS: dict[str, Json] = {
    "off": {"pipeline": []},
    "lossless": {"pipeline": ["format", "toon", "searchfold", "cachesplit"]},
    "default": {"pipeline": ["dedup", "format", "toon", "cmdfilter", "extract", "searchfold", "cachesplit"]},
    "measured": {
        "pipeline": ["format", "toon", "dedup", "cmdfilter", "extract_llm", "extract", "cachesplit"],
        "components": {
            "extract": {"min_tokens": 400},
            "extract_llm": {
                "fire_on": "pressure",
                "allow_on_caching_backend": False,
                "per_output": False,
                "cold_cache": {"enabled": True, "min_tokens": 1000},
                "model": {"source": "incoming", "model": "claude-haiku-4-5"},
                "llm_max_per_request": 4,
                "llm_max_per_session": 20,
                "strategy": "code",
                "aggressiveness": "medium",
                "context": "recent",
                "context_messages": 7,
                "trigger": {"min_request_tokens": 3000},
            },
        },
    },
}
PRESETS["max"] = {
    "pipeline": ["failed_run", "mask", *PRESETS["default"]["pipeline"]],
    "sweep": {"cold": True, "break_even": True},
    "compaction_window": "auto",
    "idle_compaction": "auto",
    "cache_ttl": {"main": "auto"},
}
USUAL_ARMS = ("lossless", "default", "max")  # what a replay compares, unless it is told
