"""A scheduler runs code for anyone who connects, so one that other machines can reach needs keys."""

import ipaddress
from typing import Any

import dask
from distributed import Security
from distributed.comm.addressing import get_address_host

from biasvar.errors import InputError


def is_loopback(address: str) -> bool:
    host = (
        address.strip("[]") if "://" not in address and address.count(":") != 1 else get_address_host(address)
    )
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_chosen(settings: dict[str, Any]) -> bool:
    """Whether the user, in a cluster's arguments, or the site has said how to connect."""
    return (
        any(settings.get(key) is not None for key in ("protocol", "security"))
        or "://" in (settings.get("host") or "")
        or bool(dask.config.get("distributed.comm.require-encryption"))
    )


def temporary_keys() -> dict[str, Any]:
    """As Dask settings, which hold the keys themselves and name no file."""
    try:
        keys = Security.temporary()
    except ImportError as error:
        raise InputError(
            "Other machines can reach this cluster, so it needs TLS, and that needs the package "
            "cryptography. Install biasvar's jobqueue extra."
        ) from error
    settings = {"distributed.comm.require-encryption": True, "distributed.comm.tls.ca-file": keys.tls_ca_file}
    for role in ("scheduler", "worker", "client"):
        for part in ("key", "cert"):
            settings[f"distributed.comm.tls.{role}.{part}"] = getattr(keys, f"tls_{role}_{part}")
    return settings


def require_client_keys(address: str) -> None:
    remedy = "Set distributed.comm.tls.ca-file, client.cert and client.key in Dask's configuration."
    try:
        context = Security().get_connection_args("client")["ssl_context"]
    except (OSError, ValueError) as error:
        raise InputError(f"The keys for {address} cannot be read: {error}. {remedy}") from error
    if context is None:
        raise InputError(f"{address} needs keys. {remedy}")
