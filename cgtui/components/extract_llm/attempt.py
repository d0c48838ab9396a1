"""One call for one program: the component, `x` and the workbench's "ask again" all come here."""

from msgspec.structs import replace

from cgtui.components.extract_llm.acceptance import assess
from cgtui.components.extract_llm.gates import CALL_FAILED, NO_PROGRAM, TRUNCATED
from cgtui.components.extract_llm.prompt import Brief, program_in
from cgtui.components.services import Model, ModelCall, Sandbox


async def ask(brief: Brief, model: Model, sandbox: Sandbox) -> ModelCall:
    """Ask for a program, run it and assess its output. The call is charged whatever comes of it."""
    prompt = brief.prompt()
    completion = await model.complete(prompt)
    call = ModelCall(
        component="extract_llm",
        candidate=brief.candidate,
        model=model.name,
        prompt=prompt,
        completion=completion,
        cost=model.price(completion.usage) if completion.usage else 0,
        program=program_in(completion.text),
        specimen=brief.specimen,
        prompt_version=brief.version,
        aggressiveness=brief.aggressiveness,
        retry=brief.rejected is not None,
    )
    if completion.failure:
        return replace(call, reason=CALL_FAILED.name, detail=f"model call failed: {completion.failure}")
    # A model that rambles on after a closed code block has still written a program.
    if completion.truncated and completion.text.count("```") < 2:
        detail = f"reply truncated after {len(completion.text):,} characters"
        return replace(call, reason=TRUNCATED.name, detail=detail)
    if not call.program:
        opening = " ".join(completion.text.split())[:80] or "it was empty"
        return replace(call, reason=NO_PROGRAM.name, detail=f"no program in reply: {opening}")
    run = await sandbox.run(call.program, brief.specimen.text)
    found = assess(run, brief.specimen)
    return replace(call, run=run, reason=found.reason, detail=found.detail, saved_tokens=found.saved_tokens)
