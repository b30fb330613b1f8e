"""A pytest item that gets the session fixtures of its directory."""

from functools import cached_property
from types import SimpleNamespace
from typing import Any, cast

import pytest
from _pytest.fixtures import TopRequest


class SessionFixtureItem(pytest.Item):
    """pytest runs no fixtures for items of other kinds, and has no public way to. Its doctests do as this does."""

    @cached_property
    def _fixtures(self) -> Any:
        return self.session._fixturemanager.getfixtureinfo(self, None, None)

    @cached_property
    def session_fixtures(self) -> dict[str, object]:
        """The session-scoped autouse fixtures that a test in this file's place would get."""
        info = self._fixtures
        found = {name: info.name2fixturedefs[name][-1] for name in info.initialnames if name in info.name2fixturedefs}
        return {name: fixture for name, fixture in found.items() if fixture.scope == "session"}

    @cached_property
    def _first_parameters(self) -> dict[str, object]:
        """A gate runs once, so each parametrised session fixture gets its first parameter."""
        first = {}
        for name, definitions in self._fixtures.name2fixturedefs.items():
            if definitions[-1].scope == "session" and definitions[-1].params:
                parameter = definitions[-1].params[0]
                first[name] = parameter.values[0] if isinstance(parameter, type(pytest.param())) else parameter
        return first

    def setup(self) -> None:
        self._fixtureinfo = self._fixtures
        request = TopRequest(cast(pytest.Function, self), _ispytest=True)
        parameters = self._first_parameters
        scopes = {name: self._fixtures.name2fixturedefs[name][-1]._scope for name in parameters}
        self.callspec = SimpleNamespace(params=parameters, indices=dict.fromkeys(parameters, 0), _arg2scope=scopes)
        try:
            for name in self.session_fixtures:
                request.getfixturevalue(name)
        finally:
            del self.callspec

    def runtest(self) -> None:
        """Do nothing beyond the setup."""
