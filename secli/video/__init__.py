"""Pictures, faces and mouths, for the audio-visual models."""

PICTURE_RATE = 25
SAMPLES_PER_PICTURE = 640
MOUTH_PIXELS = 88
