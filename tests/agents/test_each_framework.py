"""What is particular to one framework. Each is imported by its own tests, since that takes seconds."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from paraph import Invalid, State
from paraph.agents.calls import Call
from paraph.agents.client import Client
from paraph.agents.delegate import Delegate
from tests.web.serving import server  # noqa: F401

POLICY = """
@id("anything") @unattended permit (principal, action, resource);

@id("signed") @approvers("requester") forbid (principal, action == Action::"send", resource);
"""


@pytest.fixture
def box(sandbox):
    made = sandbox()
    made.person("alice")
    made.agent("assistant", acts_for="alice")
    (made.gate.workspace / "policies/tools.cedar").write_text(POLICY)
    return made


def last_run(box):
    return box.gate.get(box.gate.events(type="run.proposed")[-1].run)


def send(to: str) -> str:
    """Send."""
    return f"sent to {to}"


def test_langchain_resumes_parallel_async_calls_one_by_one(box):
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime
    from langgraph.checkpoint.memory import InMemorySaver

    from paraph.agents.langchain import ParaphMiddleware
    from tests.agents.scripted.langchain import Model

    sent = []

    async def send(to: str, runtime: ToolRuntime) -> str:
        """Send."""
        sent.append((to, runtime.tool_call_id))
        return "sent"

    def look(to: str) -> str:
        """Look."""
        sent.append("looked")
        return "seen"

    calls = [("send", "staging"), ("send", "production"), ("look", "around"), ("absent", "nowhere")]
    model = Model(calls=[{"name": name, "args": {"to": to}, "id": to} for name, to in calls])
    middleware = ParaphMiddleware(box.gate, agent="assistant", ungated=["look"])
    agent = create_agent(model, [send, look], middleware=[middleware], checkpointer=InMemorySaver())

    def step(input=None):
        result = asyncio.run(agent.ainvoke(input, {"configurable": {"thread_id": "1"}}))
        runs = [box.gate.get(each.value["run"]) for each in result.get("__interrupt__", ())]
        return {run.brief.intent["to"]: run for run in runs}

    waiting = step({"messages": [("user", "Go")]})
    box.approve(waiting["staging"], "alice")
    assert list(step()) == list(step()) == ["production"]
    box.approve(waiting["production"], "alice")
    assert step() == {}
    assert sent == ["looked", ("staging", "staging"), ("production", "production")]
    assert len(box.gate.events(type="run.proposed")) == 2


def test_langgraphs_own_tool_node_takes_the_middlewares_wrapper(box):
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    from paraph.agents.langchain import ParaphMiddleware

    def crash() -> str:
        """Crash."""
        raise OSError

    wrapper = ParaphMiddleware(box.gate, agent="assistant").wrap_tool_call
    node = ToolNode([send, crash], wrap_tool_call=wrapper, handle_tool_errors=True)
    graph = (
        StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile(InMemorySaver())
    )
    config = {"configurable": {"thread_id": "1"}}

    def call(name, **arguments):
        message = AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "call_0"}])
        return graph.invoke({"messages": [message]}, config)

    for _ in range(2):
        assert call("send", to="staging")["__interrupt__"][0].value["run"] == last_run(box).id
        box.approve(last_run(box), "alice")
        assert graph.invoke(None, config)["messages"][-1].content == "sent to staging"
    assert call("crash")["messages"][-1].status == "error"
    assert last_run(box).state is State.UNKNOWN


def test_langgraph_keeps_a_commands_update_when_the_node_runs_again(box):
    from datetime import date

    from langchain.tools import ToolRuntime
    from langchain_core.messages import AIMessage, ToolMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.types import Command

    from paraph.agents.langchain import ParaphMiddleware

    class Diary(MessagesState):
        due: date

    noted = []

    def note(runtime: ToolRuntime) -> Command:
        """Note."""
        noted.append(ToolMessage("noted", tool_call_id=runtime.tool_call_id))
        return Command(update={"due": date(2027, 1, 4), "messages": noted[-1:]})

    node = ToolNode([note, send], wrap_tool_call=ParaphMiddleware(box.gate, agent="assistant").wrap_tool_call)
    graph = StateGraph(Diary).add_node("tools", node).add_edge(START, "tools").compile(InMemorySaver())
    calls = [{"name": "note", "args": {}, "id": "1"}, {"name": "send", "args": {"to": "bob"}, "id": "2"}]
    config = {"configurable": {"thread_id": "1"}}
    [paused] = graph.invoke({"messages": [AIMessage("", tool_calls=calls)]}, config)["__interrupt__"]
    box.approve(box.gate.get(paused.value["run"]), "alice")
    state = graph.invoke(None, config)
    assert (state["due"], len(noted)) == (date(2027, 1, 4), 1)
    assert {each.content for each in state["messages"][1:]} == {"noted", "sent to bob"}


@pytest.mark.parametrize("context", [{"user": "alice"}, SimpleNamespace(user="alice")])
def test_openai_finds_the_requester_in_a_paused_runs_context(box, context):
    from agents import Agent, RunConfig, Runner, function_tool
    from agents.testing import ScriptedModel, function_call

    from paraph.agents.openai_agents import gated, refresh

    def requester(wrapper):
        assert wrapper.context == context
        return "alice"

    tools = gated([function_tool(send)], box.gate, agent="assistant", requester=requester)
    model = ScriptedModel([[function_call("send", {"to": "bob"}, call_id="call_1")]])

    async def converse(config):
        agent = Agent("scripted", model=model, tools=tools)
        return await refresh((await Runner.run(agent, "Go", context=context, run_config=config)).to_state())

    assert [each["run"] for each in asyncio.run(converse(RunConfig(tracing_disabled=True)))] == [
        last_run(box).id
    ]


def test_model_is_told_of_a_tool_that_the_server_does_not_know(server, caplog):  # noqa: F811
    with Client(server.url, server.token("assistant")) as client:
        call = Call(tool="send", arguments={}, identity=("1",), requester=None)
        answer = Delegate(client, "assistant", None, 0).begin(call)
    assert (answer.ok, "There is no action 'send'" in answer.text) == (False, True)
    assert "no action" in caplog.text


def test_openai_keeps_a_tools_own_approval_and_refuses_a_reused_call_id(box):
    from agents import Agent, RunConfig, Runner, WebSearchTool, function_tool
    from agents.testing import ModelStep, ScriptedModel, function_call

    from paraph.agents.openai_agents import gated, refresh
    from tests.agents.scripted.openai_agents import repeat

    tools, config = (
        gated([function_tool(send, needs_approval=True)], box.gate, agent="assistant"),
        RunConfig(tracing_disabled=True),
    )

    def agent(to):
        steps = [[function_call("send", json.dumps({"to": to}), call_id="call_1")], ModelStep.respond(repeat)]
        return Agent("scripted", model=ScriptedModel(steps), tools=tools)

    async def converse():
        state = (await Runner.run(first := agent("staging"), "Go", run_config=config)).to_state()
        [waiting] = await refresh(state)
        box.approve(box.gate.get(waiting["run"]), "alice")
        edited = await Runner.run(agent("production"), "Go", run_config=config)
        assert "arguments were changed" in edited.final_output

        assert await refresh(state) == []
        state = (await Runner.run(first, state, run_config=config)).to_state()
        state.approve(state.get_interruptions()[0])
        return (await Runner.run(first, state, run_config=config)).final_output

    assert asyncio.run(converse()) == "sent to staging"
    with pytest.raises(Invalid, match="not a function tool"):
        gated([WebSearchTool()], box.gate, agent="assistant")


def test_pydantic_ais_retry_is_a_failure_but_its_time_out_is_unknown(box, tmp_path):
    from pydantic_ai import ModelRetry, Tool

    from tests.agents.scripted.pydantic_ai import Scripted

    async def pick(name: str) -> str:
        """Pick."""
        if name == "slow":
            await asyncio.Event().wait()
        raise ModelRetry("No such name")

    agent = Scripted([send, Tool(pick, timeout=0.05)], box.gate, tmp_path)
    assert agent.call("pick", {"name": "wrong"}).text == "No such name"
    assert last_run(box).state is State.FAILED
    assert "Timed out" in agent.call("pick", {"name": "slow"}).text
    assert last_run(box).state is State.UNKNOWN
