# shellcheck shell=bash
# Sourced by each table's script: its options, and stages that resume.
set -euo pipefail
tables=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

usage() {
    cat >&2 <<END
usage: $0 --scale SCALE [--work DIR] [--dry-run] [CORPUS OPTIONS]
  smoke  makes its own data
  local  --speech DIR --noise DIR --video DIR
  paper  --voicebank DIR --dns DIR --didispeech DIR --lrs3 DIR --cec2 DIR
END
    exit 2
}

scale='' work='' dry_run=''
while [ $# -gt 0 ]; do
    case $1 in
    --dry-run) dry_run=yes && shift ;;
    --scale | --work | --speech | --noise | --video | --voicebank | --dns | --didispeech | --lrs3 | --cec2)
        [ $# -ge 2 ] || usage
        declare "${1#--}=$2" && shift 2
        ;;
    *) usage ;;
    esac
done
case $scale in smoke | local | paper) work=${work:-work/$scale} ;; *) usage ;; esac

# needs OPTION...: stops, naming every corpus that is missing.
needs() {
    local option missing=''
    for option; do
        if [ -n "$dry_run" ]; then
            printf -v "$option" %s "${!option:-/path/to/$option}"
        elif [ ! -d "${!option:-}" ]; then
            echo "$0: --$option must name a folder${!option:+, which ${!option} is not}" >&2
            missing=yes
        fi
    done
    [ -z "$missing" ] || exit 1
}

# pipeline COMMAND... [\| COMMAND...]...
pipeline() {
    local first=()
    while [ $# -gt 0 ] && [ "$1" != '|' ]; do first+=("$1") && shift; done
    if [ $# -eq 0 ]; then "${first[@]}"; else "${first[@]}" | pipeline "${@:2}"; fi
}

# stage NAME PIPELINE...: keeps the records in $work/NAME.jsonl, unless they are there already.
stage() {
    local file=$work/$1.jsonl
    if [ -n "$dry_run" ]; then
        printf '%q ' "${@:2}" | sed 's/ \\| / | /g' && printf '> %q\n' "$file"
    elif [ ! -e "$file" ]; then
        echo "== $1" >&2
        mkdir -p "$(dirname "$file")"
        pipeline "${@:2}" >"$file.partial" || exit # `set -e` is off within `a && b`
        mv "$file.partial" "$file"
    fi
}

# tag FIELD VALUE: adds a field to each record.
tag() { sed "s/^{/{\"$1\": \"$2\", /"; }

# score_all OPTION...: a recording that cannot be scored is counted in the table, and no failure.
score_all() {
    local scores
    scores=$(secli score - "$@") || [ -n "$scores" ]
    echo "$scores"
}

# trained NAME PRESET_OR_TOML TRAIN_OPTION...: makes $work/models/NAME.secli.
trained() {
    stage "models/$1" secli train "$2" "${@:3}" -o "$work/runs/$1" --resume \
        \| secli export - -o "$work/models/$1.secli" --overwrite
}

# scored NAME TEST_MANIFEST METRICS [RESULT ENHANCE_OPTION...]: makes $work/scores/RESULT.jsonl.
scored() {
    local result=${4:-$1}
    stage "scores/$result" secli enhance "$2" -m "$work/models/$1.secli" "${@:5}" \
        -o "$work/enhanced/$result" --overwrite \| score_all --metrics "$3" --skip-noisy \| tag name "$1"
}

# searched STRATEGY: makes $work/searches/STRATEGY/, and its candidates' records beside it.
searched() {
    stage "searches/$1" secli search "${searching[@]}" --strategy "$1" -o "$work/searches/$1" --resume
}

published() { grep -F "{\"table\": \"$1\"," "$tables/../published.jsonl"; }

# beside FIELD...: the columns of our figures, each followed by the published one.
beside() {
    local field
    for field; do printf ',%s,published_%s' "$field" "$field"; done
}

# table TITLE METHOD REPORT_OPTION... <RECORDS
table() {
    printf '\n## %s\n\n%s Columns named published_ are the paper'"'"'s, on its own data. Δ is the paired difference from the row that has none.\n\n' "$1" "$2"
    secli report - "${@:3}"
}

# plot NAME REPORT_ARGUMENT...: makes $work/NAME.png.
plot() { secli report "${@:2}" --plot "$work/$1.png" --overwrite >/dev/null; }

end_of_stages() { [ -z "$dry_run" ] || exit 0; }

# shellcheck source=recipes/tables/scales.sh
source "$tables/scales.sh"
