"""The decoder's layers. They are inline functions, compiled into `roadwatch.meter.decode`."""
