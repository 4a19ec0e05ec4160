"""Judging inputs and forecasts before they are believed. Nothing here looks ahead."""
