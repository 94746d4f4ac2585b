import asyncio
import json
from uuid import uuid4

from agents import Agent, ModelBehaviorError, RunConfig, Runner, RunState, UserError, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from paraph.agents.openai_agents import gated, refresh
from tests.agents.scripted.turn import Turn


def repeat(call):
    return [assistant_message(str(call.input[-1]["output"]))]


class Scripted:
    def __init__(self, functions, gate, folder, **options):
        self._tools = gated(map(function_tool, functions), gate, agent="assistant", **options)

    def _agent(self, *steps):
        return Agent("scripted", model=ScriptedModel([*steps, ModelStep.respond(repeat)]), tools=self._tools)

    def call(self, name, arguments):
        agent = self._agent([function_call(name, arguments, call_id=f"call_{uuid4().hex}")])
        return asyncio.run(self._run(agent, "Go"))

    def resume(self, paused, arguments=None, saying_yes=False):
        saved, was = paused
        if arguments:
            saved = saved.replace(json.dumps(was), json.dumps(json.dumps(arguments)))

        async def go_on():
            state = await RunState.from_string(agent := self._agent(), saved)
            for item in state.get_interruptions() * saying_yes:
                state.approve(item)
            await refresh(state)
            return await self._run(agent, state)

        try:
            return asyncio.run(go_on())
        except ModelBehaviorError as error:  # The SDK notices an edited call too.
            return Turn(str(error))

    async def _run(self, agent, input):
        try:
            result = await Runner.run(agent, input, run_config=RunConfig(tracing_disabled=True))
        except UserError as wrapper:
            raise wrapper.__cause__ or wrapper from None
        if result.interruptions:
            [item], state = result.interruptions, result.to_state()
            saved, waiting = state.to_string(), await refresh(state)
            return Turn("".join(each["message"] for each in waiting), (saved, item.arguments))
        return Turn(result.final_output)
