"""Results draw themselves in a notebook, yet know nothing of HTML: the ui package registers how."""

from functools import singledispatch


@singledispatch
def html_of(result: object) -> str:
    raise NotImplementedError(f"Nothing is registered to draw a {type(result).__name__}.")


class Drawable:
    def _repr_html_(self) -> str:
        return html_of(self)
