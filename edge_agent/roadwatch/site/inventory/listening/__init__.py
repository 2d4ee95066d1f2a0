"""The compiled part, which sees every packet and gives notices of devices and conversations."""
