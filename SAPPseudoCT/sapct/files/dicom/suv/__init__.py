"""From the tags of a DICOM PET to body-weight SUV."""
