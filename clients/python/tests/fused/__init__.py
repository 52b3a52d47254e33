"""Fused kernels, sound and faulty, that a check against their eager reference must tell apart."""

from fused import attention, convolutions, elementwise, indexed, losses, norms, products, scans

FAMILIES = {
    family.name: family
    for module in (attention, norms, products, elementwise, losses, convolutions, indexed, scans)
    for family in module.FAMILIES
}
