from sqlalchemy import Column, Double, Integer, LargeBinary, Table, Text

from roadwatch_hub.store.tables import NAME, incident_column, metadata, required

evidence = Table(
    "evidence",
    metadata,
    incident_column(primary_key=True),
    required("state", NAME, index=True),  # of the latest request: requested, fetched or failed
    required("reason", Text),
    required("requested", Double),
    required("tries", Integer),
    required("next_try", Double),
    required("partial", LargeBinary),
    Column("content", LargeBinary),  # the pcapng file; it stays until another has come whole
    Column("fetched", Double),
)
