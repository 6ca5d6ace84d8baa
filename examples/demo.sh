#!/bin/sh
# demo.sh HWTRACE FOLDER: records FOLDER/workload with the best source there is, and draws it.
set -eu
hwtrace=$1 folder=$2
input=$folder/hwtrace.data

# Stock kernels show little or nothing to an ordinary user. This never asks for a password.
sudo=''
if [ "$(id -u)" != 0 ] && sudo -n true 2>/dev/null; then
	echo "Recording with sudo, so that the kernel's side is visible. The recording will be yours."
	sudo='sudo -n'
fi

if ! $sudo "$hwtrace" record -o "$input" -- "$folder/workload"; then
	input=$(dirname "$0")/demo-sample.json
	echo "This kernel allows no recording, so what follows is a bundled sample of the same workload."
	echo "'$hwtrace doctor' says what would allow one."
fi

"$hwtrace" report --top 8 "$input"
echo
"$hwtrace" explain "$input"
"$hwtrace" render "$input" -o "$folder/timeline.svg"
"$hwtrace" render "$input" -o "$folder/timeline.html"
echo
echo "The timeline is in $folder/timeline.svg, and with the whole viewer in $folder/timeline.html."
