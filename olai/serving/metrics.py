"""What Prometheus reads at /metrics. No label takes its value from a request, so their number is bounded."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from olai.inference.job import Sample


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self._requests = Counter("olai_requests", "Requests that have ended.", ["route", "status"], registry=own)
        self._seconds = Histogram("olai_request_seconds", "Time to the end of a reply.", ["route"], registry=own)
        self._samples = Counter("olai_samples", "Samples written.", ["model", "outcome"], registry=own)
        self._tokens = Counter("olai_generated_tokens", "Tokens in those samples.", ["model"], registry=own)
        self.in_progress = Gauge("olai_requests_in_progress", "Requests that count towards the queue.", registry=own)
        sizes = [2**power for power in range(9)]
        self.batch_prompts = Histogram("olai_batch_prompts", "Prompts that share a step.", buckets=sizes, registry=own)
        self.loaded = Gauge("olai_loaded_versions", "Versions in memory.", registry=own)
        self.registry_up = Gauge("olai_registry_up", "1 if the last reading of the aliases worked.", registry=own)
        alias = ["model", "alias"]
        self.alias_version = Gauge("olai_alias_version", "The version that answers for an alias.", alias, registry=own)
        self.alias_stuck = Gauge("olai_alias_stuck", "1 if an alias's version fails its check.", alias, registry=own)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_sample(self, model: str, sample: Sample) -> None:
        self._samples.labels(model, "problem" if sample.problem else sample.finish).inc()
        self._tokens.labels(model).inc(sample.tokens)
