"""What `osdc_generators.capacity` needs from outside: kustomize, git, the Pricing API and live nodes."""

from ._loading import load_model, load_model_at
from ._measured import measure_memory, record_memory
from ._pricing import fetch_prices

__all__ = ["fetch_prices", "load_model", "load_model_at", "measure_memory", "record_memory"]
