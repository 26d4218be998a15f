"""From a table of detections and a reviewer's verdicts to thresholds and summaries."""
