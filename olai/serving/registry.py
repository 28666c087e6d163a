"""The server's calls to the registry, made in threads and with timeouts, so that they never hold up a reply."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from olai.schemas.errors import BadBundle, OlaiError, UnknownVersion
from olai.schemas.faults import ServiceDown
from olai.schemas.versions import RegisteredModel, Version

Result = TypeVar("Result")

_THREADS = 8
_LOOKUP_SECONDS = 15
_DOWNLOAD_SECONDS = 600

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RegistryCalls:
    """Four blocking calls. None writes, and none brings code: a bundle is JSON and safetensors."""

    list_models: Callable[[], list[RegisteredModel]]
    list_versions: Callable[[str], list[Version]]
    resolve: Callable[[str], Version]
    fetch_bundle: Callable[[Version], Path]


@dataclass(frozen=True)
class Registry:
    """Each call answers, says that the version is unknown or has no bundle, or raises `ServiceDown`."""

    source: RegistryCalls
    threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(_THREADS))

    async def models(self) -> list[RegisteredModel]:
        return await self._call(self.source.list_models, _LOOKUP_SECONDS)

    async def versions(self, name: str) -> list[Version]:
        return await self._call(lambda: self.source.list_versions(name), _LOOKUP_SECONDS)

    async def resolve(self, model: str) -> Version:
        return await self._call(lambda: self.source.resolve(model), _LOOKUP_SECONDS)

    async def fetch(self, version: Version) -> Path:
        return await self._call(lambda: self.source.fetch_bundle(version), _DOWNLOAD_SECONDS)

    async def _call(self, call: Callable[[], Result], seconds: float) -> Result:
        try:
            async with asyncio.timeout(seconds):  # Python 3.11's `wait_for` can swallow the cancellation at shutdown
                return await asyncio.get_running_loop().run_in_executor(self.threads, call)
        except (UnknownVersion, BadBundle, ServiceDown):
            raise
        except Exception as error:
            log.debug("The registry failed.", exc_info=True)
            # Only olai's own messages are known to hold no password.
            cause = str(error) if isinstance(error, OlaiError) else f"{type(error).__name__}. Try again later."
            raise ServiceDown(f"The registry cannot be read: {cause}") from None
