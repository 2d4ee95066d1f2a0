"""The workstation: data, simulation, training and evaluation."""
