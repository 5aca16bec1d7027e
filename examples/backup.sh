#!/bin/sh
# A backup for cron: silent when all is well, so that any mail means trouble.
#   0 * * * *  /path/to/backup.sh /path/to/notes
set -u
memsync=${MEMSYNC:-memsync}

"$memsync" -C "$1" -q push --all
pushed=$?
# Also fails if some remote has had no complete push for a day and a half.
"$memsync" -C "$1" -q status --offline --max-age 36h
checked=$?
exit $((pushed > checked ? pushed : checked))
