import asyncio

from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelMessagesTypeAdapter,
    ModelResponse,
    TextPart,
    ToolApproved,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.models.function import FunctionModel

from paraph.agents.pydantic_ai import gated
from tests.agents.scripted.turn import CALL, Turn


class Scripted:
    def __init__(self, functions, gate, folder, **options):
        self._toolset = gated(FunctionToolset(functions), gate, agent="assistant", **options)

    def call(self, name, arguments):
        return self._run(ToolCallPart(name, arguments, CALL), user_prompt="Go")

    def resume(self, paused, arguments=None, saying_yes=True):
        history = ModelMessagesTypeAdapter.validate_json(paused)
        results = DeferredToolResults(approvals={CALL: ToolApproved(override_args=arguments)})
        return self._run(None, message_history=history, deferred_tool_results=results)

    def _run(self, call, **input):
        def model(messages, _):
            last = messages[-1].parts[-1]
            return ModelResponse([call if isinstance(last, UserPromptPart) else TextPart(str(last.content))])

        agent = Agent(FunctionModel(model), toolsets=[self._toolset], output_type=[str, DeferredToolRequests])
        result = asyncio.run(agent.run(**input))
        if isinstance(result.output, DeferredToolRequests):
            return Turn(result.output.metadata[CALL]["message"], result.all_messages_json())
        return Turn(result.output)
