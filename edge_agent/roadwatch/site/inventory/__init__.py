"""Who is at a site, who talks to whom, and the incidents that a change in that raises."""

from roadwatch.site.inventory.source import BELONGING, Inventory, belongs

__all__ = ["BELONGING", "Inventory", "belongs"]
