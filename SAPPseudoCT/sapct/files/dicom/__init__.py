"""Reading DICOM: from files to slices, to series, to one volume."""
