"""What every engine needs: errors, checks, labels, estimates, threads and files."""
