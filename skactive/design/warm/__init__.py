"""Start a campaign from past ones."""

from skactive.design.warm.sources import add_past_task
