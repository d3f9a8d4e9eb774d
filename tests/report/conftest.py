import logging

import pytest


@pytest.fixture
def warnings(monkeypatch):
    """The package's warnings. `caplog` misses them once a test has run the CLI, which turns propagation off."""
    messages, handler = [], logging.Handler(logging.WARNING)
    handler.emit = lambda record: messages.append(record.getMessage())
    monkeypatch.setattr(logging.getLogger("nmt_lightning"), "handlers", [handler])
    return messages
