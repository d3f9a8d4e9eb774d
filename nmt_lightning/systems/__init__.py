"""What a table row is. To add a system, subclass `System` and give its class path as the row's `system`."""

from nmt_lightning.systems.base import Predictor, RunContext, System

__all__ = ["Predictor", "RunContext", "System"]
