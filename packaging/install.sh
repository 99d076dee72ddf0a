#!/bin/sh
# Adds the bundle that contains this script to the menu and to ~/.local/bin. Run it again after a move.
set -eu
bundle_directory=$(cd "$(dirname "$0")" && pwd)
data_directory=${XDG_DATA_HOME:-$HOME/.local/share}
mkdir -p "$HOME/.local/bin" "$data_directory/applications" "$data_directory/icons/hicolor/scalable/apps"
ln -sf "$bundle_directory/facedial" "$HOME/.local/bin/facedial"
cp "$bundle_directory/facedial.svg" "$data_directory/icons/hicolor/scalable/apps/"
{
    grep -v '^Exec=' "$bundle_directory/facedial.desktop"
    printf 'Exec="%s/.local/bin/facedial" %%f\n' "$HOME"
} >"$data_directory/applications/facedial.desktop"
echo "Facedial is in your menu."
