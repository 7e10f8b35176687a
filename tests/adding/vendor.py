"""What importing a vendor's torch plug-in does: it registers a backend under a new name. This one is Gloo inside."""

import torch.distributed as dist

from rankproof.backends.torch import TorchBackend

dist.Backend.register_backend("vendor", dist.ProcessGroupGloo, devices=["cpu"])


class VendorBackend(TorchBackend):
    library_files = ("libtorch_cpu.",)
