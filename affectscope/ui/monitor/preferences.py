"""The layout, theme and sound, as the user last left them."""

from typing import Any

from PySide6.QtCore import QSettings

from affectscope.folders import own_folder

FORMAT_VERSION = 1


class Preferences:
    """A newer Affectscope's file is neither read nor written."""

    def __init__(self) -> None:
        self._file = QSettings(str(own_folder("config") / "monitor.ini"), QSettings.Format.IniFormat)
        self._is_ours = str(self._file.value("version", FORMAT_VERSION)) == str(FORMAT_VERSION)

    def get(self, key: str, default: Any) -> Any:
        """The stored value, of the default's type."""
        value = self._file.value(key, default, type(default)) if self._is_ours else default
        return value if isinstance(value, type(default)) else default

    def put(self, **values: Any) -> None:
        if self._is_ours:
            for key, value in {"version": FORMAT_VERSION, **values}.items():
                self._file.setValue(key, value)
            self._file.sync()
