from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from paraph.agents.langchain import ParaphMiddleware
from tests.agents.scripted.turn import CALL, Turn


class Model(BaseChatModel):
    calls: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        told = isinstance(messages[-1], ToolMessage)
        message = AIMessage(messages[-1].content) if told else AIMessage("", tool_calls=self.calls)
        return ChatResult(generations=[ChatGeneration(message=message)])


class Scripted:
    def __init__(self, functions, gate, folder, **options):
        self._functions, self._file = functions, folder / "checkpoints.db"
        self._middleware = ParaphMiddleware(gate, agent="assistant", **options)

    def call(self, name, arguments):
        calls = [{"name": name, "args": arguments, "id": CALL}]
        return self._run({"messages": [("user", "Go")]}, {"configurable": {"thread_id": str(uuid4())}}, calls)

    def resume(self, paused, arguments=None, saying_yes=False):
        return self._run(Command(resume=True) if saying_yes else None, paused, [], arguments)

    def _run(self, input, config, calls, edit=None):
        with SqliteSaver.from_conn_string(str(self._file)) as saver:
            agent = create_agent(
                Model(calls=calls), self._functions, middleware=[self._middleware], checkpointer=saver
            )
            if edit:
                message = agent.get_state(config).values["messages"][-1]
                message.tool_calls[0]["args"] = edit
                config = agent.update_state(config, {"messages": [message]}, as_node="model")
            result = agent.invoke(input, config)
            if "__interrupt__" in result:
                # With its checkpoint's id, each resume goes through the tool call again.
                return Turn(result["__interrupt__"][0].value["message"], agent.get_state(config).config)
        return Turn(result["messages"][-1].content)
