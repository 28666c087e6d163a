"""Every MLflow call: runs, versions, aliases and the pyfunc model."""
