# shellcheck shell=bash disable=SC2034,SC2154
# What each scale trains and tests on, and for how long. Each paper has a function that prepares
# its data and sets `training` (options of `secli train`), `test_set` and `method`.

data=$work/data
# Short runs learn far more this way than by the papers' schedules. Every model gets the same.
quickly=(--set optimiser.kind=muon --set optimiser.rate=5e-3 --set schedule.cooldown=0.7)

made_on_the_spot() {
    speech=$data/made/speech noise=$data/made/noise video=$data/made/video
    stage data/made python3 "$tables/smoke_data.py" "$data/made"
}

# small_data COUNT SECONDS: held-out mixtures, from speakers and noises that training never gets.
small_data() {
    stage data/speech secli prepare-data split train "$speech"
    stage data/noise secli prepare-data split train "$noise" --by recording
    for split in valid test; do
        stage "data/$split" secli prepare-data mix --speech "$speech" --noise "$noise" \
            --split $split --count "$1" --seconds "$2" --snr -5 15 -o "$data/$split" --overwrite
    done
    training=(--speech "$data/speech.jsonl" --noise "$data/noise.jsonl" --valid "$data/valid.jsonl")
    test_set=$data/test.jsonl
    method="Scale $scale: tested on $1 held-out mixtures of $2 s at -5 to 15 dB."
}

# budget STEPS BATCH SECONDS
budget() {
    training+=(--steps "$1" --set "data.batch=$2" --set "data.seconds=$3" "${quickly[@]}")
    method+=" Each model trained for $1 steps of $2 × $3 s."
}

laco_setting() {
    case $scale in
    smoke)
        made_on_the_spot && small_data 2 1.5 && budget 2 1 0.5
        training+=(--set 'model.widths=[4]' --set model.blocks=1)
        method+=" Width 4, one block."
        ;;
    local)
        needs speech noise && small_data 100 5 && budget 2500 3 0.8
        training+=(--set 'model.widths=[16]' --set model.blocks=1 --set loss.metric=0)
        method+=" Width 16, one block, no discriminator."
        ;;
    paper)
        needs voicebank
        for split in train valid test; do
            stage "data/voicebank-$split" secli prepare-data voicebank "$voicebank" --split $split
        done
        training=(--pairs "$data/voicebank-train.jsonl" --valid "$data/voicebank-valid.jsonl")
        test_set=$data/voicebank-test.jsonl
        method="VoiceBank+DEMAND, with the published settings and one seed."
        ;;
    esac
}

# halo_setting [LOCAL_STEPS]
halo_setting() {
    case $scale in
    smoke) made_on_the_spot && small_data 2 1.5 && budget 2 1 0.5 ;;
    local) needs speech noise && small_data 100 5 && budget "${1:-1000}" 8 2 ;;
    paper)
        needs dns didispeech
        for part in speech noise rooms; do
            stage "data/dns-$part" secli prepare-data dns "$dns" --part $part
        done
        stage data/didispeech secli prepare-data didispeech "$didispeech"
        stage data/all-speech cat "$data/dns-speech.jsonl" "$data/didispeech.jsonl"
        stage data/speech secli prepare-data split train "$data/all-speech.jsonl"
        for part in noise rooms; do
            stage "data/$part" secli prepare-data split train "$data/dns-$part.jsonl" --by recording
        done
        for set in valid:840 test:800; do
            stage "data/${set%:*}" secli prepare-data mix --preset halo --split "${set%:*}" \
                --speech "$data/all-speech.jsonl" --noise "$data/dns-noise.jsonl" \
                --rooms "$data/dns-rooms.jsonl" --count "${set#*:}" -o "$data/${set%:*}" --overwrite
        done
        training=(--speech "$data/speech.jsonl" --noise "$data/noise.jsonl")
        training+=(--rooms "$data/rooms.jsonl" --valid "$data/valid.jsonl")
        test_set=$data/test.jsonl
        method="DNS3 and DiDiSpeech, with the published settings; training mixes as it goes."
        ;;
    esac
}

# Also sets `searching`, the options of `secli search`.
search_setting() {
    local corpus sources=() interference=() split
    case $scale in
    smoke) made_on_the_spot && corpus=(videos "$video") ;;
    local) needs video && corpus=(videos "$video") ;;
    paper) needs lrs3 cec2 && corpus=(lrs3 "$lrs3") ;;
    esac
    if [ "$scale" = paper ]; then
        stage data/cec2-train secli prepare-data cec2 "$cec2" --split train
        stage data/cec2-dev secli prepare-data cec2 "$cec2" --split dev
        sources=(--noise "$data/cec2-train.jsonl") interference=(--noise "$data/cec2-dev.jsonl")
    fi
    for split in train valid test; do
        stage "data/videos-$split" secli prepare-data "${corpus[@]}" --split $split
    done
    for split in valid test; do
        stage "data/scenes-$split" secli prepare-data mix-videos "$data/videos-$split.jsonl" \
            "${interference[@]}" -o "$data/scenes-$split" --overwrite
    done
    sources+=(--speech "$data/videos-train.jsonl" --valid "$data/scenes-valid.jsonl")
    training=("${sources[@]}") test_set=$data/scenes-test.jsonl
    local shrunk=(--set model.width=0.25 --set model.basis=fourier --set model.kernel=640)
    shrunk+=(--set model.mouth_pooling=4 --set loss.si_snr=0 --set loss.snr=10)
    method="Scale $scale: held-out clips with a competing talker at -5 to 5 dB; a quarter of the width."
    case $scale in
    smoke)
        training+=("${shrunk[@]}") && budget 2 1 0.4
        searching=(av-small "${sources[@]}" --candidates 3 --proxy-steps 1)
        searching+=(--set steps=2 --set data.batch=1 --set data.seconds=0.4)
        ;;
    local)
        training+=("${shrunk[@]}") && budget 600 8 1.6
        searching=(av-small "${sources[@]}" --candidates 24 --episodes 100)
        method+=" A search tries 24 candidates, for 150 steps each."
        ;;
    paper)
        searching=(av "${sources[@]}" --jobs 4 --calibrate 3 --candidates 35)
        method="LRS3 with CEC2's noise at -5 to 5 dB; 35 distinct candidates for each search."
        ;;
    esac
}
