import asyncio
import json
from uuid import uuid4

from agents import Agent, RunConfig, Runner, RunState, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from paraph.agents.openai_agents import gated, waiting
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
            return await self._run(agent, state)

        return asyncio.run(go_on())

    async def _run(self, agent, input):
        result = await Runner.run(agent, input, run_config=RunConfig(tracing_disabled=True))
        for item in result.interruptions:
            return Turn(
                (await waiting(result))[0]["message"], (result.to_state().to_string(), item.arguments)
            )
        return Turn(result.final_output)
