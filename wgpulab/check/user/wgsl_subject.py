"""What a Kernel and an edit share."""

from .. import case_line
from ..roles import Subject

DEFAULT_TIMEOUT = 10.0


class UsersWgsl(Subject):
    is_users_code = True

    @property
    def text(self) -> str:
        return case_line.USERS_WGSL + self.name

    def as_python(self) -> str:
        return ""
