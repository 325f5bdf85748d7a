"""What turns docs/ into a site, and draws its figures."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
