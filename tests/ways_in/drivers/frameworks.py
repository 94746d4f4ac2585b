"""Agents of the three frameworks. What they keep between calls goes through the framework's own storage."""

from importlib import import_module

from paraph import ParaphError
from tests.ways_in.ledger import effect
from tests.ways_in.way import Answer, Embedded


class Framework(Embedded):
    def agent(self):
        def release(target: str, version: int = 1) -> str:
            """Release a version."""
            return effect(self.folder, target)

        module = import_module(f"tests.agents.scripted.{self.module}")
        return module.Scripted([release], self.gate, self.folder, wait=0.01)

    def call(self, target):
        return self._answer(lambda agent: agent.call("release", {"target": target}))

    def resume(self, answer, target=None):
        return self._answer(lambda agent: agent.resume(answer.state, target and {"target": target}))

    def _answer(self, step):
        try:
            turn = step(self.agent())
        except ParaphError as error:
            return Answer(False, str(error))
        return Answer(turn.text.startswith("released to "), turn.text, turn.paused)


class LangChain(Framework):
    module = "langchain"


class OpenAIAgents(Framework):
    module = "openai_agents"


class PydanticAI(Framework):
    module = "pydantic_ai"


WAYS = [LangChain, OpenAIAgents, PydanticAI]
