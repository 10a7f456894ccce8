"""What replacing Cyphernetes, eevee's operator or Kaniop would do to a cluster."""
