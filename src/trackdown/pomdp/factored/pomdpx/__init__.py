"""The POMDPX files of SARSOP (Ong, Png, Hsu and Lee 2009)."""
