"""What the MQTT output says to a hub and hears from it, beside alerts and heartbeats."""
