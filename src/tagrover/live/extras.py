"""What the live robot needs beyond tagrover's own dependencies."""

from importlib import import_module

from tagrover.errors import InputError
from tagrover.extras import require_extra


def require_llrpkit() -> None:
    require_extra("reader", "llrpkit", purpose="talking to a reader")


def require_ros() -> None:
    try:
        for module in "rclpy", "tf2_msgs.msg", "nav_msgs.msg", "std_srvs.srv", "visualization_msgs.msg":
            import_module(module)
    except ImportError as error:
        raise InputError(
            f"needs ROS 2 ({error}): source its setup.bash, and install tagrover in a virtual environment made from "
            "its Python with --system-site-packages. A reader alone needs none: see --no-ros"
        ) from None
