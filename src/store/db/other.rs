//! A connection to a database that is not ours, and that must get no schema.

use tokio_postgres::{Client, Config};

use super::DbError;
use super::connector::Connector;
use crate::settings::Server;

pub async fn connect_to_other(server: &Server) -> Result<Client, DbError> {
    let open = async |config: Config, tls| {
        let (client, connection) = config.connect(tls).await?;
        tokio::spawn(connection);
        Ok(client)
    };
    Connector::configured(server).connect(open).await
}
