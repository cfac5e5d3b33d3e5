# shellcheck shell=bash disable=SC2154
# Sourced by HALO's tables, which differ only in their rows.

# halo_table TABLE TITLE ROW...: a row is a preset, or PRESET.SEED.
# `comparing` holds the options of `secli report` that group the rows and pair them up.
halo_table() {
    local metrics=pesq,estoi,si_snr,dnsmos name with
    halo_setting
    for name in "${@:3}"; do
        case $name in
        noisy) stage scores/noisy cat "$test_set" \| score_all --metrics $metrics \| tag name noisy ;;
        *.*) trained "$name" "${name%.*}" "${training[@]}" --seed "${name#*.}" ;;
        *) trained "$name" "$name" "${training[@]}" ;;
        esac
        [ "$name" = noisy ] || scored "$name" "$test_set" $metrics
    done
    stage presets secli models
    end_of_stages

    local sizes=parameters,published_kiloparameters,macs_per_second,published_mmacs
    for name in "${@:3}"; do
        case $name in *-halo) with=yes ;; *) with=no ;; esac
        {
            cat "$work/scores/$name.jsonl"
            { published "$1" && cat "$work/presets.jsonl"; } | grep -F "\"name\": \"$name\"," || true
        } | tag backbone "${name%-halo}" | tag with_halo $with
    done | table "$2" "$method" "${comparing[@]}" \
        --columns "name,$sizes$(beside pesq estoi si_snr dnsmos_ovrl dnsmos_sig dnsmos_bak)"
    for name in "${@:3}"; do
        [ "$name" = noisy ] || cat "$work/scores/$name.jsonl"
    done | plot "$1" - --x name --y pesq,estoi,si_snr
}
