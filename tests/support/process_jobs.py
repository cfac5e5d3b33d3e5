"""Jobs for worker processes, which cannot import a test module."""

import os
import time


def dies_on_sevens(number):
    return os._exit(1) if number % 10 == 7 else -number


def dies_once(marker):
    if not marker.exists():
        marker.touch()
        os._exit(1)
    return marker.name


def sleep(seconds):
    time.sleep(seconds)
    return seconds
